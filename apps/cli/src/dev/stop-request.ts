const PARENT_CHECK_MS = 250;

/** Aborts the returned controller when the user wants dev gone, by whichever way they say so. */
export function stopRequest(): AbortController {
  const controller = new AbortController();
  const stop = () => controller.abort();
  // Not `once`: under npm one Ctrl-C arrives twice, from the terminal and from npm.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT']) process.on(signal, stop);
  process.stdout.on('error', stop);

  // A killed `npm start` or `npx` cannot pass the signal on.
  if (process.env.npm_command) {
    const npm = process.ppid;
    setInterval(() => process.ppid !== npm && stop(), PARENT_CHECK_MS).unref();
  }
  return controller;
}
