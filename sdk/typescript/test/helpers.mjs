import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const here = (name) => fileURLToPath(new URL(name, import.meta.url));

export function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'weir-test-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  return folder;
}

process.env.NOTES = newFolder();

export const WEIR = process.env.WEIR_BINARY ?? 'weir';
export const execute = promisify(execFile);
export const weir = async (...words) => (await execute(WEIR, words.map(String))).stdout;

export async function eventually(probe) {
  for (let tries = 0; tries < 3000; tries++, await sleep(20)) {
    const value = await probe();
    if (value) return value;
  }
  assert.fail('it never came');
}

export const failureOf = async (handle) =>
  (await handle).result().then(assert.fail, (failed) => failed.error);
export const resultOf = async (handle) => (await handle).result({ timeout: '1m' });
