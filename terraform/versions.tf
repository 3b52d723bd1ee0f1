terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source = "hashicorp/aws"
      # Older providers leave out one of the two permissions that a public function URL needs.
      version = ">= 6.29, < 7"
    }
  }
}
