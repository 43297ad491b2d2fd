import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/formats/make.ts'], testTimeout: 120_000 } });
