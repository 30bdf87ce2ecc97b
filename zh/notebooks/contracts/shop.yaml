# The after-sales agent: find out why an order shows as unpaid, and open one ticket, not two.
name: after-sales
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
methods: [GET, POST]
timeout: 10
retry: {attempts: 3, max_wait: 30}
evidence: {keep: [order_no, body.order_no, body.type]}
rate_limit: 60/minute
operations:
  get_order:
    description: Look up one order by its number, such as A1234
    method: GET
    path: /v1/orders/{order_no}
    required: [order_no, status]
  list_payments:
    description: List the attempts to pay for one order, oldest first
    method: GET
    path: /v1/payments
    params: &one_order
      type: object
      required: [order_no]
      properties:
        order_no: {type: string, description: "The order's number, such as A1234"}
    items: data
    required: [status]
    allow_empty: true
  list_refunds:
    description: List the refunds of one order
    method: GET
    path: /v1/refunds
    params: *one_order
    items: data
    required: [status]
    allow_empty: true
  list_tickets:
    description: List the support tickets of one order
    method: GET
    path: /v1/tickets
    params: *one_order
    items: data
    required: [id, status]
    allow_empty: true
  open_ticket:
    description: Open a support ticket for an order. Check first that none is open.
    method: POST
    path: /v1/tickets
    body:
      type: object
      required: [order_no, type]
      additionalProperties: false
      properties:
        order_no: {type: string, description: "The order's number, such as A1234"}
        type: {enum: [payment, refund, delivery, other]}
        summary: {type: string, description: One sentence for the support team}
    required: [id]
    idempotency: {header: Idempotency-Key, from: [body.order_no, body.type]}
    approval: ask
review:
  enforced: true
  credential_owner_type: team
  credential_owner: Payments platform team
  rate_limit: 60/minute
  calls_per_task: 5
  tasks_per_minute: 10
  latency_ms: 300
  response_chars: 2900
  escalate_to_type: person
  escalate_to: Support lead
  can_undo: true
  largest_write: 1 record
  personal_fields: [name, email, phone, address, ip_address, card_last_four]
