export default {
  id: 'observed',
  card: { name: 'Observed', description: 'Hangs on its first attempt if asked to.', skills: [] },
  async run(task) {
    await task.artifact('out').write(`private-output ${task.traceparent}`);
    if (task.text.startsWith('hang') && task.attempt === 1) await new Promise(() => {});
    if (task.text.startsWith('throw')) throw new Error('out of cheese');
  },
};
