// Runs examples/chat.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { test } from 'node:test';
import { click, newTab, sees } from './browser.js';
import { Fleet, eventually } from './fleet.js';

const PYTHON = '/usr/bin/python3';

// Its answers stop halfway, until the test lets them go on.
const HALTING = `
import asyncio, pathlib
from examples.chat import chat

async def llm(question, whole=chat.llm):
    async for token in whole(question):
        yield token
        while token == "that. " and not pathlib.Path(__file__).with_name("go").exists():
            await asyncio.sleep(0.02)

chat.llm, app = llm, chat.app
`;

test('the chat example outlasts a crash in mid-answer, and keeps each tenant to its budget', async (t) => {
  const fleet = await Fleet.start(t);
  fleet.write('halting.py', HALTING);
  fleet.env.PYTHONPATH = [resolve('sdk/python'), resolve('.'), fleet.folder].join(':');
  fleet.env.PYTHONDONTWRITEBYTECODE = '1';
  const worker = fleet.spawn(PYTHON, ['-m', 'weir', 'halting:app']);
  const [, site] = await fleet.spawn(PYTHON, ['examples/chat/chat.py', '0']).logs(/open (\S+)/);
  const page = await newTab(t);
  await page.goto(site);
  async function ask(tenant, question) {
    await page.getByLabel('Tenant').selectOption(tenant);
    await page.getByLabel('Question').fill(question);
    const submitted = page.waitForResponse(`${site}/`);
    await click(page, 'Ask');
    await (await submitted).finished();
  }

  const question = '<b>Why is the sky so blue on some days, and not on others?';
  await ask('acme', question);
  await sees(page, `You asked: ${question} Let me think about that.`);
  fleet.coordinator.kill('SIGKILL');
  await once(fleet.coordinator, 'exit');
  fleet.write('go', '');
  await fleet.startCoordinator();
  await click(page, 'Approve');
  await sees(page, 'Published.');
  const whole = `You asked: ${question} ${'Let me think about that. '.repeat(8)}Yes. `;
  assert.equal(await page.locator('#answer').textContent(), whole);
  assert.equal((await fleet.job(1)).attempts, 1);
  await fleet.reaches(2, 'SUCCEEDED');
  assert.equal(JSON.parse(atob((await fleet.job(2)).result)), whole);

  await ask('acme', 'And then?');
  await ask('globex', 'And we?');
  await sees(page, 'You asked: And we?');
  await eventually(async () =>
    assert.match(
      (await fleet.call('Jobs/Explain', { id: 3 })).reasons.join(),
      /rate of pool tokens:acme/,
    ),
  );
  // Before the coordinator, or it would wait to report its jobs.
  worker.kill('SIGTERM');
  await once(worker, 'exit');
});
