"""The packages of an app that lists none, as far as its imports name well-known ones."""

import re
from itertools import islice

from koptan.stacks.folder import Folder

MAX_FILES = 20
IMPORT = re.compile(r"^[ \t]*(?:import|from) +(\w+)", re.MULTILINE)
# A fixed table, because any other name on the index may be anybody's.
_SAME_NAME = (
    "bottle fastapi flask flask_admin flask_bcrypt flask_cors flask_login flask_mail flask_migrate"
    " flask_restful flask_session flask_socketio flask_sqlalchemy flask_wtf httpx jinja2 markdown"
    " numpy pandas pydantic pydantic_settings pymongo pymysql redis requests sqlalchemy sqlmodel"
    " uvicorn wtforms"
)
PACKAGES = {
    **{module: module.replace("_", "-") for module in _SAME_NAME.split()},
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "dotenv": "python-dotenv",
    "jwt": "pyjwt",
    "psycopg2": "psycopg2-binary",
    "yaml": "pyyaml",
}


def imported_packages(here: Folder) -> list[str]:
    files = ((folder, name) for folder in here.walk(1) for name in folder.files(".py"))
    texts = (folder.hint(name) for folder, name in islice(files, MAX_FILES))
    modules = {module for text in texts for module in IMPORT.findall(text)} & PACKAGES.keys()
    return sorted(PACKAGES[name] for name in modules if not here.present(name, f"{name}.py"))
