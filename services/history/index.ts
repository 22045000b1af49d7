export { eventBody, eventDetail, type Copy, type EventDetail } from './detail.js';
export { eventTypes, ORDERS, searchEvents, type Filter } from './search.js';
export type { EventSummary } from './summary.js';
export { tailEvents, TAIL_STARTS, type Tail } from './tail.js';
