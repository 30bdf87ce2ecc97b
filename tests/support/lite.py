"""Use the browser edition as a learner does, in a Playwright page."""

from pathlib import Path

from playwright.sync_api import expect as playwright_expect

TIMEOUT_MILLISECONDS = 240_000


def expect_text(locator, text):
    playwright_expect(locator).to_contain_text(text, timeout=TIMEOUT_MILLISECONDS)


class LitePage:
    """A new tab of `context` on the site whose root is `site_url`."""

    def __init__(self, context, site_url):
        self.site_url = site_url
        self.page = context.new_page()
        self.page.set_default_timeout(TIMEOUT_MILLISECONDS)
        self.home = self.page.locator(".cs-home")
        self.notebook = self.page.locator(".jp-Notebook:visible")

    def open(self, query=""):
        self.page.goto(f"{self.site_url}lite/lab/index.html?{query}")
        self.wait_for_application()
        return self

    def reload(self):
        self.page.reload()
        self.wait_for_application()

    def wait_for_application(self):
        self.page.locator("#cs-status.cs-is-compact").wait_for(state="attached")

    def show_home(self):
        self.page.locator("#jp-main-dock-panel .lm-TabBar-tab").first.click()
        return self.home

    def run_menu_command(self, menu_name, command):
        self.page.get_by_role("menuitem", name=menu_name, exact=True).click()
        self.page.locator(f'.lm-Menu [data-command="{command}"]').click()

    def run_all_cells(self, menu_name="Run"):
        self.notebook.locator(".jp-Cell").first.wait_for()
        self.run_menu_command(menu_name, "runmenu:run-all")

    def find_cell(self, text):
        """Scroll to the first code cell that has `text`. Only a cell in view has its editor."""
        index = 0
        while True:  # Cells are attached gradually. Past the last one, this times out.
            cell = self.notebook.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')
            cell.scroll_into_view_if_needed()
            is_code = "jp-CodeCell" in cell.get_attribute("class")
            if is_code and text in cell.locator(".cm-content").text_content():
                return cell
            index += 1

    def run_cell(self, text, source=None):
        """Run the cell that has `text`, with `source` typed over it, and return its outputs."""
        cell = self.find_cell(text)
        cell.locator(".cm-content").click()
        if source is not None:
            self.page.keyboard.press("ControlOrMeta+a")
            self.page.keyboard.insert_text(source)
        self.page.keyboard.press("Control+Enter")
        return cell.locator(".jp-OutputArea")

    def export_progress(self, name):
        """Download the progress file from the home, and return its path."""
        self.show_home().locator("#cs-name").fill(name)
        with self.page.expect_download() as download:
            self.home.locator("#cs-export").click()
        return Path(download.value.path())

    def import_progress(self, path):
        """Import the file at `path` from the home, and return the element with the outcome."""
        self.show_home().locator("#cs-file").set_input_files(path)
        self.home.locator("#cs-import").click()
        return self.home.locator("#cs-import-status")
