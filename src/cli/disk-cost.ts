// A stopped standby is billed only for its disk.

/** Dollars for a GB-month of gp3 in us-east-1. It stands in wherever the region's own price is not known. */
export const ASSUMED_DISK_PRICE = 0.08;

const HOURS_PER_MONTH = 730;

export const diskDollarsPerHour = (gb: number, dollarsPerGbMonth = ASSUMED_DISK_PRICE): number =>
  (gb * dollarsPerGbMonth) / HOURS_PER_MONTH;
