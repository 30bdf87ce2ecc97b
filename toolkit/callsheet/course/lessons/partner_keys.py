"""The practice credentials of the shop's partners, as environment variables."""

from callsheet._i18n import _, join_list
from callsheet.course import show
from callsheet.course.bench import ADDRESS
from callsheet.mock import PracticeAPI, keys

ENV = {
    "SHOP_BASE_URL": ADDRESS,
    "SHOP_TOKEN": keys.TOKEN,
    "COURIER_KEY": keys.COURIER_KEY,
    "RATES_KEY": keys.RATES_KEY,
    "SMS_USERNAME": keys.SMS_USERNAME,
    "SMS_PASSWORD": keys.SMS_PASSWORD,
    "SMS_KEY": keys.SMS_KEY,
    "WAREHOUSE_X_APP_KEY": keys.WAREHOUSE_KEY,
    "WAREHOUSE_X_APP_SECRET": keys.WAREHOUSE_SECRET,
    "MAIL_KEY": keys.MAIL_SEND_ONLY_KEY,
}


def show_credentials(api: PracticeAPI, ways: list[str]) -> show.Picture:
    """Tabulate the credential of each request in the log of `api`, labelled by `ways`."""
    rows = []
    for scheme, exchange in zip(ways, api.log, strict=False):
        headers = [
            f"`{name}: {value}`"
            for name, value in exchange.request.headers
            if name.lower().startswith(("authorization", "x-"))
        ]
        credential = join_list(headers, "and") or f"`{exchange.target}`"
        rows.append({_("way"): scheme, _("on the wire"): credential, _("status"): exchange.status})
    return show.table(rows, _("Where each secret was sent"))
