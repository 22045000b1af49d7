export { apiUrlOf, Catchup, type Copy } from './catchup.js';
export { textDigest, type Known } from './missing.js';
export { patientGet } from './patient-get.js';
export { Rejected, type RejectedRequest, type Retried, type SourceRejections } from './rejected.js';
