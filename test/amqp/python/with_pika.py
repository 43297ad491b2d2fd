"""Uses a broker as pika's users do, and prints what it saw."""

import json
import sys

import pika

connection = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", int(sys.argv[1]), heartbeat=1))
channel = connection.channel()
channel.confirm_delivery()
channel.exchange_declare("logs", "topic")
queue = channel.queue_declare("", exclusive=True).method.queue
channel.queue_bind(queue, "logs", "*.error")
for key in ["disk.error", "disk.info", "net.error"]:
    channel.basic_publish("logs", key, key, pika.BasicProperties(headers={"n": 2**40, "é": [True]}))
seen = {"messages": []}

try:
    channel.basic_publish("logs", "nowhere", "back", mandatory=True)
except pika.exceptions.UnroutableError as error:
    seen["returned"] = error.messages[0].body.decode()

for method, properties, body in channel.consume(queue):
    seen["messages"].append([body.decode(), properties.headers])
    channel.basic_ack(method.delivery_tag)
    if len(seen["messages"]) == 2:
        break
channel.cancel()

try:
    channel.queue_declare("missing", passive=True)
except pika.exceptions.ChannelClosedByBroker as error:
    seen["closed"] = error.reply_code

connection.close()
print(json.dumps(seen))
