import { App } from '../../sdk/typescript/dist/index.mjs';

export const app = new App();

app.task('node', (payload) => payload);
