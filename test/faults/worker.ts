// Runs one back end in a process of its own, so that one's checker cannot delay the other's provider.
import { runFaults, type RunOptions } from './run.js';

const options = JSON.parse(process.argv[2]!) as RunOptions;
// Exiting, unlike dying of a signal, ends the hooklog processes.
for (const event of ['SIGINT', 'SIGTERM', 'disconnect']) process.on(event, () => process.exit(1));

const result = await runFaults(options, (line) => {
  console.error(`${process.uptime().toFixed(0).padStart(5)} s  ${options.backend.padEnd(8)}  ${line}`);
});
process.send!(result, () => process.exit(0));
