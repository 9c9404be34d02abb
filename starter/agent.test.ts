import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testAgent } from 'tidemark/testing';
import agent from './agent.js';

test('lists the longest word first', async () => {
  const result = await testAgent(agent).send('a rising tide');
  assert.equal(result.state, 'completed');
  assert.equal(result.text('list'), 'rising\ntide\na\n');
});

test('asks when there is no text', async () => {
  const asked = await testAgent(agent).send(' ');
  assert.equal(asked.state, 'input-required');
  assert.equal((await asked.answer('low water')).message, 'Listed 2 words.');
});

test('gives the same list when its worker dies after a step', async () => {
  const result = await testAgent(agent).send('a rising tide', { crash: { after: 'split' } });
  assert.equal(result.attempts, 2);
  assert.equal(result.text('list'), 'rising\ntide\na\n');
});

test('gives the same list wherever its worker dies', async () => {
  for await (const result of testAgent(agent).sendWithEachCrash('a rising tide')) {
    assert.equal(result.text('list'), 'rising\ntide\na\n');
  }
});
