// Generated from the server's command table by `npx vitest run test/reference.test.ts -u`.

export const READS = `
bitcount bitfield_ro bitpos bitrangeintarray dbsize digest dump eval_ro evalsha_ro exists expiretime fcall_ro
feed|contents geodist geohash geopos georadius_ro georadiusbymember_ro geosearch get getbit getrange hexists
hexpiretime hget hgetall hkeys hlen hmget hpexpiretime hpttl hrandfield hscan hstrlen httl hvals job|get job|list
keys lcs lindex llen lpos lrange machine|at machine|get machine|history machine|list machine|states machine|versions
memory|usage mget object|encoding object|freq object|idletime object|refcount pexpiretime pfcount policy|explain
policy|export policy|get policy|list pttl qinfo qpeek qwait qwake randomkey scan scard sdiff sdiffcard sexpiretime
sinter sintercard sismember smembers smismember sort_ro spexpiretime spttl srandmember sscan strlen sttl substr
sunion sunioncard tied ties touch ttl type xinfo|consumers xinfo|groups xinfo|stream xlen xpending xrange xread
xrevrange zcard zcount zdiff zexpiretime zinter zintercard zlexcount zmscore zpexpiretime zpttl zrandmember zrange
zrangebylex zrangebyscore zrank zrevrange zrevrangebylex zrevrangebyscore zrevrank zscan zscore zttl zunion
`;

export const WRITES = `
append bitfield bitop blmove blmovem blmpop blpop brpop brpoplpush bzmove bzmpop bzpopmax bzpopmin copy decr decrby
del delex delifeq erase expire expireat flushall flushdb function|delete function|flush function|load
function|restore geoadd georadius georadiusbymember geosearchstore getdel getex getset hdel hexpire hexpireat hgetdel
hgetex hincrby hincrbyfloat hmset hpersist hpexpire hpexpireat hset hsetex hsetnx import|claim import|save incr
incrby incrbyfloat increx job|del job|run job|set job|stop linsert lmove lmovem lmpop lpop lpush lpushx lrem lset
ltrim machine|migrate machine|retry machine|send machine|start move mqtt|del mset msetex msetnx persist pexpire
pexpireat pfadd pfmerge policy|apply policy|del policy|plan policy|set psetex qack qcancel qdel qextend qmove qmpop
qnack qpop qpurge qpush qresolve rename renamenx restore rpop rpoplpush rpush rpushx sadd saddex sdiffstore set
setbit setex setnx setrange sexpire sexpireat sinterstore smove sort spersist spexpire spexpireat spop srem
sunionstore swapdb tag tie unlink untie withties xack xackdel xadd xautoclaim xcfgset xclaim xdel xdelex
xgroup|create xgroup|createconsumer xgroup|delconsumer xgroup|destroy xgroup|pruneconsumer xgroup|setid xnack
xreadgroup xsetid xtrim zadd zdiffstore zexpire zexpireat zincrby zinterstore zmove zmovemember zmpop zpersist
zpexpire zpexpireat zpopmax zpopmin zrangestore zrem zremrangebylex zremrangebyrank zremrangebyscore zunionstore
`;

export const OTHERS = `
acl|cat acl|deluser acl|dryrun acl|genpass acl|getuser acl|help acl|list acl|load acl|log acl|save acl|setuser
acl|users acl|whoami asking auth backup|end backup|help backup|past backup|read backup|start bgrewriteaof bgsave
client|caching client|capa client|getname client|getredir client|help client|id client|info client|kill client|list
client|no-evict client|no-touch client|pause client|reply client|setinfo client|setname client|tracking
client|trackinginfo client|unblock client|unpause clock|advance clock|help cluster|countkeysinslot
cluster|getkeysinslot cluster|help cluster|info cluster|keyslot cluster|links cluster|myid cluster|myshardid
cluster|nodes cluster|replicas cluster|shards cluster|slots command|count command|docs command|getkeys
command|getkeysandflags command|help command|info command|list config|get config|help config|resetstat config|rewrite
config|set discard echo eval evalsha exec fcall feed|help function|dump function|help function|kill function|list
function|stats hello history import|help info job|help lastsave latency|doctor latency|graph latency|help
latency|histogram latency|history latency|latest latency|reset machine|help machine|reload memory|doctor memory|help
memory|malloc-stats memory|purge memory|stats module|help module|list monitor mqtt|help mqtt|sessions multi
object|help ping policy|help policy|preview psubscribe publish pubsub|channels pubsub|help pubsub|numpat
pubsub|numsub pubsub|shardchannels pubsub|shardnumsub punsubscribe quit readonly readwrite replconf reset role save
script|debug script|exists script|flush script|help script|kill script|load script|show select sentinel|failover
sentinel|forget sentinel|get-master-addr-by-name sentinel|help sentinel|master sentinel|masters sentinel|replicas
sentinel|sentinels sentinel|slaves shards|forget shards|help shards|list shards|split shutdown slowlog|get
slowlog|help slowlog|len slowlog|reset spublish ssubscribe subscribe sunsubscribe sync time unsubscribe unwatch wait
waitaof watch xgroup|help xinfo|help
`;
