import { App, call } from 'weir-sdk';

import { note } from '../tasks.mjs';

export const noted = (name, what) => note(name, what) && what;

/** A job that holds its parent up until a worker runs this file. */
export const gate = (name) => call('gate', name);

/** As a task does whose children are another app's. */
export async function embedByName(name, job) {
  const first = await job.gather([call('embed', 'first')]);
  await job.gather([gate(name)]);
  return [...first, ...(await job.gather([call('embed', 'first'), call('embed', 'last')]))];
}

/** Has steps before and after its first wait for `embed`. */
export const stepsAround = (embed) => async (name, job) => {
  await job.step('before', () => noted(name, 'before'));
  const [vector] = await job.gather([embed(name)]);
  const stored = await job.step('after', () => noted(name, 'after') && vector);
  const failure = await job.step('failing', () => Promise.reject(new Error(vector))).catch(String);
  await job.gather([gate(name)]);
  return [stored, failure, ...(await job.gather([embed('last')]))];
};

export const app = new App();
app.task('gate', () => {});
