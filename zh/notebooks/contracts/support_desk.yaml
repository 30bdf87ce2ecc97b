# A support desk: one read, one small write, and one write that moves money.
name: support-desk
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
methods: [GET, POST]
operations:
  get_order:
    description: Look up one order by its number, such as A1234
    method: GET
    path: /v1/orders/{order_no}
    required: [order_no, status]
  open_ticket:
    description: Open a support ticket for an order
    method: POST
    path: /v1/tickets
    body:
      type: object
      required: [order_no, type]
      properties:
        order_no: {type: string}
        type: {enum: [payment, refund, delivery, other]}
    idempotency: {header: Idempotency-Key, from: [body.order_no, body.type]}
    approval: ask
  start_refund:
    description: Send a customer's money back. Without amount_cents, all of it.
    method: POST
    path: /v1/refunds
    body:
      type: object
      required: [order_no]
      properties:
        order_no: {type: string}
        amount_cents: {type: integer, minimum: 1}
    idempotency: {header: Idempotency-Key}
    approval: ask
