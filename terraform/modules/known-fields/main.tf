# Fails the plan if an object has a field that the module does not read, and names the field that was probably meant.
# This module creates nothing.

variable "objects" {
  description = "For each kind of object: the fields that were given, by the object's path, and those that it may have."
  type        = list(object({ given = map(list(string)), known = list(string) }))
}

locals {
  unknown = flatten([
    for kind in var.objects : [
      for path, fields in kind.given : [
        for field in setsubtract(fields, kind.known) : { path = path, field = field, known = kind.known }
      ]
    ]
  ])

  # Two names are alike if they share most of their pairs of neighbouring letters, whatever their case and separators.
  letter_pairs = {
    for name in distinct(flatten([local.unknown[*].field, local.unknown[*].known])) : name => toset(flatten([
      for letters in ["^${lower(replace(name, "/[_ -]/", ""))}$"] : [for index in range(length(letters) - 1) : substr(letters, index, 2)]
    ]))
  }

  likeness = [
    for one in local.unknown : {
      for name in one.known : name => (
        2 * length(setintersection(local.letter_pairs[one.field], local.letter_pairs[name])) /
        (length(local.letter_pairs[one.field]) + length(local.letter_pairs[name]))
      )
    }
  ]

  # These are in order of preference.
  advice = [
    for index, one in local.unknown : concat(
      [for name in [lookup(local.incumbent_fields, one.field, "")] : "Use ${name}." if contains(one.known, split(".", name)[0])],
      [for field, note in local.incumbent_notes : note if field == one.field],
      [for name, score in local.likeness[index] : "Did you mean ${name}?" if score >= max(0.5, values(local.likeness[index])...)],
      [length(one.known) <= 12 ? "The fields are ${join(", ", one.known)}." : "docs/terraform.md lists the fields."],
    )
  ]
}

output "checked" {
  description = "True. It exists for its precondition."
  value       = true

  precondition {
    condition     = length(local.unknown) == 0
    error_message = join("\n", [for index, one in local.unknown : "${one.path} has no field ${one.field}. ${local.advice[index][0]}"])
  }
}
