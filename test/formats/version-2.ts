// What version-2/ answers beyond the tables of version-1.ts, which hold for it too.

import { WRITTEN_MS } from './version-1.ts';

/** In databases 0 and 1. */
export const NOW = {
  'TIES tie:owned': ['owner'],
  'TIES tie:tagged': ['red'],
  'TIES tie:untied': [],
  'EXISTS owner:gone tie:ended': 0,

  'XRANGE stream:modes - 3-1': [
    ['1-1', ['a', '1']],
    ['3-1', ['a', '3']],
  ],
  'XPENDING stream:modes readers - + 9': [['1-1', '', -1, 1]],
  'XADD stream:modes IDMP shop order-1 * a 4': `${WRITTEN_MS}-0`,
  'XLEN stream:modes': 3,

  'QINFO queue:short': { ready: 1, dropped: 1, 'last-id': 2 },
  'QINFO queue:packed': { ready: 1, 'next-deadline': WRITTEN_MS + 1000 },
  'QPUSH queue:named again UNIQUE second': 2,
  'QPUSH queue:named again UNIQUE first': 4,
  'QINFO queue:restored': { ready: 1, 'last-id': 3 },
  'QPUSH queue:restored again UNIQUE second': 2,
};

/** A minute on. */
export const LATER = {
  'EXISTS tie:owned tie:tagged tie:untied': 2,
  'XADD stream:modes IDMP shop order-1 * a 4': `${WRITTEN_MS + 60_000}-0`,
  'QINFO queue:packed': { ready: 0 },
};

/** In database 5, whose unique name and producer's message have ended in the journal. */
export const ENDED = {
  'QPUSH queue:once again UNIQUE name': 2,
  'XADD stream:once IDMP shop 1 * a 2': `${WRITTEN_MS}-0`,
};
