import { defineConfig } from 'vitest/config';
import unit from '../../vitest.config.mjs';

export default defineConfig({ test: { ...unit.test, include: ['test/browser/*.check.js'], testTimeout: 120_000 } });
