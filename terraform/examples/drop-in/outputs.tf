output "webhook_url" {
  description = "The webhook URL to give the GitHub App."
  value       = module.runners.webhook.endpoint
}
