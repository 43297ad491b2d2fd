// A CI metrics exporter, written for Redis. It only does HSET and HGETALL, and never deletes anything.

/** One round. `redis` is an ioredis client, and `ci` the CI system. */
export async function poll(redis, ci) {
  for (const [project, branches] of ci.watchedProjects()) {
    await redis.hset('projects', project, JSON.stringify({ project }));
    for (const branch of branches)
      await redis.hset('refs', `${project}@${branch}`, JSON.stringify({ project, branch }));
  }
  for (const [id, ref] of Object.entries(await redis.hgetall('refs'))) {
    const status = ci.pipelineStatus(JSON.parse(ref));
    if (status === undefined) continue;
    await redis.hset('refs', id, ref);
    await redis.hset('metrics', `status:${id}`, status);
  }
}

/** What it holds now, in one line. */
export async function report(redis) {
  const names = async (key) =>
    `${key}: ${Object.keys(await redis.hgetall(key))
      .sort()
      .join(' ')}`;
  return (await Promise.all(['projects', 'refs', 'metrics'].map(names))).join(' | ');
}
