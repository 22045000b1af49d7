// A container's health check. The image has no curl.
const port = process.env.HOOKLOG_ADMIN_LISTEN.split(':').at(-1);
try {
  const response = await fetch(`http://127.0.0.1:${port}/readyz`);
  console.log(await response.text());
  process.exitCode = response.ok ? 0 : 1;
} catch (error) {
  console.log(error.cause?.message ?? error.message);
  process.exitCode = 1;
}
