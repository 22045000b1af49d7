// Fills the cache of the servers' jars, so that CI can download them while it does other work.
import { kafkaClassPath, registryJar } from './jars.js';

await Promise.all([kafkaClassPath(), registryJar()]);
