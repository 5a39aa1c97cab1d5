# yaml-language-server: $schema=.schemas/ingest.json
#
# Everything here is optional. ${env:NAME} is read from the environment or from .env, and is kept out of logs.
#
# connections:
#   partner:
#     kind: token
#     url: https://auth.partner.example/token
#     form: {grant_type: client_credentials, client_id: my-id, client_secret: "${env:PARTNER_SECRET}"}
#   reports:
#     kind: imap
#     host: imap.corp.example
#     user: feeds
#     password: ${env:IMAP_PASSWORD}
#
# blends:
#   spend_vs_sales:
#     join: full
#     sources:
#       ads: {day: _date, campaign: campaign_name}
#       sales: {day: Day, campaign: Campaign}
#     ratios: {roas: revenue / spend}
#
# limits: {download_size: 20GB}
# alerts: {webhook: "${env:SLACK_WEBHOOK}"}
