// One copy of each class, whether it is imported or required.
export * from './index.js';
