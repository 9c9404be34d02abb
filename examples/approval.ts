import { defineAgent } from 'tidemark/agent';

export default defineAgent<{ request: string }>({
  id: 'approval',
  card: {
    name: 'Approval',
    description: 'Puts a request to a person, and records the decision.',
    skills: [{ id: 'approve', name: 'Ask for approval', examples: ['Deploy version 2 to production'] }],
    defaultOutputModes: ['text/plain', 'application/json'],
  },
  waitDeadline: '7d',

  async run(task) {
    if (!task.memory) {
      return task.ask(`Approve "${task.text}"? Answer yes or no.`, { remember: { request: task.text } });
    }
    const answer = /^\s*(?:(y|yes|approved?)|n|no|reject(?:ed)?)[\s.!]*$/i.exec(task.text);
    if (!answer) return task.ask('Please answer yes or no.');

    const approved = answer[1] !== undefined;
    const at = await task.step('note the time', () => new Date().toISOString());
    const decision = { request: task.memory.request, approved, by: task.caller.subject, at };
    await task.artifact('decision', { name: 'decision' }).end({ data: decision });
    return approved ? task.complete('Approved.') : task.reject('Not approved.');
  },
});
