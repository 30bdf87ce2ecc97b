"""JupyterLite's kernel replaces a `%pip` line with the code that this module returns."""


async def get_transformed_code(arguments: list[str]) -> str:
    return 'print("Installing a package needs the desktop version. The course needs none.")'
