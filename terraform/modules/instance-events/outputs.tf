output "function" {
  description = "The outputs of the function module."
  value       = module.function
}
