/** With higher throughput SSM stores 10 parameters a second, but deletes only this many, and every boot deletes its token. */
export const MOST_TOKENS_PER_SECOND = 5;
