// ALPHA is left to the script: Redis follows its locale, stops at a zero byte, and leaves ties of BY to chance.

function options(d) {
  return [
    ...d.maybe('BY', d.pick(['key:*', '*', 'key:*->x'])),
    ...d.maybe('LIMIT', d.below(6) - 1, d.integer()),
    ...d.maybe('GET', d.pick(['#', 'key:*', 'a', '*->y', '*->']), ...d.maybe('GET', '#')),
    ...d.maybe(d.pick(['ASC', 'desc'])),
  ];
}

export const sorting = {
  name: 'sorting',
  commands: {
    SORT: { args: (d) => [d.key(), ...options(d), ...d.maybe('STORE', d.key())] },
    SORT_RO: { args: (d) => [d.key(), ...options(d)] },
  },
  script: `
    RPUSH l 3 1 10 2.5 -inf 1e2 16 +1 inf; SORT l; SORT l DESC LIMIT 1 3; SORT l LIMIT 100 1; SORT l LIMIT -1 -1; SORT l LIMIT 0 0
    SORT l BY nosort; SORT l BY nosort DESC LIMIT 2 3; SORT l BY nosort LIMIT 7 9; SORT l BY nosort DESC LIMIT 9 1; SORT l BY no BY w*
    RPUSH n c a b d; SORT n; SORT n ALPHA; SORT_RO n ALPHA DESC; MSET wa 3 wb 1 wc 2; SORT n BY w*; SORT n BY w* ALPHA DESC GET w* GET #
    HSET ha f 9; HSET hb f 8; SORT n BY h*->f GET h*->f GET h*->g GET w*->f GET h*; SET wa x; SORT n BY w*
    SET out v PXAT 7258118400000; SORT n ALPHA GET h*->f STORE out; LRANGE out 0 -1; PEXPIRETIME out; SORT n ALPHA STORE n; LRANGE n 0 -1
    SORT none STORE out; EXISTS out; SORT none; SORT wa; SORT_RO n STORE out; SORT n LIMIT 1; SORT n LIMIT x 1; SORT n BY; SORT n UP
    ZADD z 1 c 2 a 2 b 5 d; SORT z BY no; SORT z BY no DESC LIMIT 1 2; SORT z BY no LIMIT 3 9; SORT z BY no LIMIT 9 1; SORT z ALPHA
    SADD s c a b d; SORT s BY no STORE out; LRANGE out 0 -1; SORT s BY no DESC LIMIT 0 3 STORE out; LRANGE out 0 -1; SORT s BY h*->f
    COMMAND GETKEYS SORT n BY store GET store STORE a STORE b; COMMAND GETKEYS SORT_RO n`,
};
