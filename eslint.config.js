import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default [
  { ignores: ['build/', '**/dist/', '**/generated/'] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ['**/*.{ts,mts}'] })),
  { languageOptions: { globals: globals.node } },
  {
    files: ['coordinator/http/dashboard/*', 'tests/browser/*'],
    languageOptions: { globals: { ...globals.browser, Chart: 'readonly' } },
  },
];
