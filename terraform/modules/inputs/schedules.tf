# What a schedule may hold. Scale-down must accept all that these patterns do, or every sweep would fail.

locals {
  # The names of the IANA time zone database, which is in the public domain.
  time_zones = regexall("\\S+", file("${path.module}/time-zones.txt"))

  idle_time_zone = format("(?i)^ *(%s) *$", join("|", concat(
    [for name in local.time_zones : replace(name, "+", "\\+")],
    ["local|system|default", "UTC[+-]([01]?\\d|2[0-3])(:[0-5]\\d)?", "[+-]([01]\\d|2[0-3])(:?[0-5]\\d)?"],
  )))

  cron_values = {
    sixty   = "([0-5]?\\d)"
    hour    = "([01]?\\d|2[0-3])"
    day     = "(0?[1-9]|[12]\\d|3[01])"
    month   = "(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
    weekday = "([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))"
  }
  # The last day of a month, and the last of a weekday in it.
  cron_last = { day = "|L", weekday = "|${local.cron_values.weekday}L" }

  cron_items  = { for name, value in local.cron_values : name => "(([*?]|${value}(-${value})?)(/[1-9]\\d?)?${lookup(local.cron_last, name, "")})" }
  cron_fields = { for name, item in local.cron_items : name => "(${item}(,${item})*|H(/[1-9]\\d?)?)" }

  cron = format("^ *(%s +)?%s *$", local.cron_fields.sixty, join(" +", [
    local.cron_fields.sixty, local.cron_fields.hour, local.cron_fields.day, local.cron_fields.month,
    "(${local.cron_fields.weekday}|${local.cron_values.weekday}#[1-5])",
  ]))

  # Starts on a day that its first month does not have, such as the 30th of February.
  cron_of_no_date = "(?i) (30\\S* +(0?2|feb)|31\\S* +(0?[2469]|11|feb|apr|jun|sep|nov))([,/-]\\S*)? +[*?] *$"
}
