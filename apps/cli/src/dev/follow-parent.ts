// Loaded into each role that `tidemark dev` starts. If dev is killed, the channel to it closes, and the role must
// not stay behind holding a port. Its tasks are taken over on the next start, as after any crash.
if (process.connected) {
  process.once('disconnect', () => process.exit(1));
  process.channel?.unref();
}
