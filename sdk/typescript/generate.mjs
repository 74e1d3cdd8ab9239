// Turns the protos into src/generated: their schema as a module, so that bundlers need no other file,
// and their types.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

import protobuf from 'protobufjs';

const protos = '../../protos';
const out = 'src/generated';
const files = ['admin', 'ingest', 'workers'].map((name) => `weir/v1/${name}.proto`);

for (const folder of [out, 'dist']) rmSync(folder, { recursive: true, force: true });
mkdirSync(out);

const root = new protobuf.Root();
root.resolvePath = (_, file) => (file.startsWith('google/') ? file : join(protos, file));
const schema = JSON.stringify(root.loadSync(files));
writeFileSync(`${out}/schema.ts`, `export const schema: object = ${schema};\n`);

const generator = createRequire(import.meta.url).resolve(
  '@grpc/proto-loader/build/bin/proto-loader-gen-types.js',
);
const options = ['--longs=Number', '--enums=String', '--defaults', '--outputTemplate=%sRead'];
execFileSync(process.execPath, [generator, ...options, '-I', protos, '-O', out, ...files]);
