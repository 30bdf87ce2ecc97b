# The returns app of lesson 19, as its author describes it. It does not use Callsheet.
name: pay-return
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
methods: [GET, POST]
operations:
  get_order:
    method: GET
    path: /v1/orders/{order_no}
  start_refund:
    method: POST
    path: /v1/refunds
review:
  enforced: false
  only_these_calls: true
  repeat_safe: true
  person_approves: true
  can_undo: false
  largest_write: 15 EUR
  credential_owner_type: team
  credential_storage: environment
  base_url_source: https
  call_restriction: code
  rate_limit: 60/minute
  calls_per_task: 2
  tasks_per_minute: 1
  latency_ms: 300
  task_timeout: 2 minutes
  response_chars: 2900
  trimmed: true
  personal_fields: none
  error_handling: by_type
  on_throttle: wait
  on_server_error: wait
  on_bad_response: stop
  on_missing_credential: stop
  on_retries_spent: report
  escalate_to_type: team
  pagination: no_lists
  log_contents: ids
