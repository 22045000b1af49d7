import { lazy } from '../../async/lazy.js';
import type { KafkaSettings } from '../../config/kafka.js';
import { Appender } from '../appender.js';
import type { Producer } from '../event-log.js';
import { Topology } from './topology.js';
import { Links } from './wire.js';
import { KafkaWriter } from './writer.js';

/** Half of what a topic takes by default. */
const BATCH_BYTES = 512 * 1024;

export function openKafkaProducer(settings: KafkaSettings, topic: string): Producer {
  const topology = new Topology(settings, topic);
  const links = new Links(settings);
  const appender = new Appender(new KafkaWriter(topology, links), BATCH_BYTES, `topic ${topic}`);
  const findLeaders = lazy(() => topology.refresh());
  return {
    check: () => topology.refresh(),
    append: (entry) => findLeaders().then(() => appender.append(entry)),
    close(): void {
      appender.abandon();
      links.close();
      topology.close();
    },
  };
}
