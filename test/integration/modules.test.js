import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createWorkspace } from './support/workspace.js';

let workspace;
beforeAll(() => {
  workspace = createWorkspace();
});
afterAll(() => workspace?.remove());

it('has every Terraform file formatted', async () => {
  expect(await workspace.tofu('terraform', 'fmt', '-check', '-diff', '-recursive')).toBe('');
});

// The drop-in example is left out: its main module comes from the Terraform registry.
describe.each(['terraform', 'terraform/modules/add-on', 'terraform/examples/complete'])('%s', (directory) => {
  beforeAll(() => workspace.init(directory));

  it('is valid, with no warning', async () => {
    const report = JSON.parse(await workspace.tofu(directory, 'validate', '-json'));
    expect(report.diagnostics.map(({ summary }) => summary)).toEqual(['Provider development overrides are in effect']);
  });

  it('passes its tests against a mocked provider', async () => {
    expect(await workspace.tofu(directory, 'test')).toMatch(/Success! [1-9]\d* passed, 0 failed/);
  });
});
