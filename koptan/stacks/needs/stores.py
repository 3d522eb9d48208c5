"""The ways in which an app's source shows that it keeps data in files."""

from dataclasses import dataclass

SQLITE, UPLOADS = "SQLite", "uploads"


@dataclass(frozen=True)
class LocalStore:
    kind: str
    suffixes: str
    # It ends where the expression for the path begins.
    pattern: str
    # What the same file must hold, and what some file of the app must.
    beside: str = ""
    anywhere: str = ""
    # It may be only a fallback for the database server that the app is given.
    is_setting: bool = False
    # Where the data is, whatever follows the pattern. "?" if only the running app knows.
    path: str = ""
    variable: str = ""
    scheme: str = ""


JS = ".js .ts .mjs .cjs .mts"
DJANGO_FILES = r"\b(?:File|Image)Field\(|default_storage|FileSystemStorage|wagtail|ckeditor_upl"
RAILS_SQLITE = r"adapter: *sqlite3"
STORES = (
    LocalStore(
        SQLITE,
        ".py",
        r"""backends\.sqlite3["']\)?,(?:\s*["']\w+["']:.*)?\s*["']NAME["']: *""",
        is_setting=True,
    ),
    LocalStore(
        SQLITE,
        ".py",
        r"""["']NAME["']: *(?=.*,\s*["']ENGINE["']: *["'][\w.]+sqlite3)""",
        is_setting=True,
    ),
    LocalStore(
        SQLITE,
        ".py .rs .rb",
        r"""(?=f?["']sqlite[\w+]*:(?://)?(?:/["'] *[+%]|/?[\w./{]*[\w{]))""",
        is_setting=True,
    ),
    # The scheme is in a variable, as it has another slash on Windows.
    LocalStore(
        SQLITE,
        ".py",
        r"""DATABASE_UR[IL]["'\]]* *= *[a-z_]+ *\+ *""",
        beside=r"""\w *= *["']sqlite:/+["']""",
        is_setting=True,
    ),
    LocalStore(
        SQLITE, ".py", r"\b(?:sqlite3|aiosqlite|apsw)\.[cC]onnect(?:ion)?\(\s*(?:database=)?"
    ),
    LocalStore(SQLITE, ".py", r"\bSqlite(?:Ext)?Database\(\s*", is_setting=True),
    LocalStore("TinyDB", ".py", r"\bTinyDB\(\s*"),
    LocalStore(
        SQLITE,
        JS,
        r"""(?:\bnew (?:\w+\.)?(?:Database(?:Sync)?|[Ss][Qq][Ll]ite3?)|sqlite3["']\))\(\s*(?!\))""",
        beside=r"""["'](?:(?:better-)?sqlite3|node:sqlite|bun:sqlite|libsql)["']""",
    ),
    LocalStore(
        SQLITE,
        JS,
        r"\b(?:filename|storage|database): *",
        beside=r"""(?:client|dialect|type|driver): *["']?(?:better-)?sqlite""",
        is_setting=True,
    ),
    LocalStore(
        SQLITE, JS, r"""(?=["'](?:file|sqlite):[\w./-]+\.(?:db|sqlite3?)["'])""", is_setting=True
    ),
    LocalStore(
        "lowdb's file", JS, r"\b(?:JSONFile(?:Sync)?(?:Preset)?|FileSync)\(\s*", beside="lowdb"
    ),
    LocalStore(SQLITE, ".prisma", r"\burl *= *", beside=r'provider *= *"sqlite"', scheme="file:"),
    LocalStore(
        SQLITE,
        ".prisma",
        r'datasource \w+ \{\s*provider *= *"sqlite"\s*\}',
        path="?",
        variable="DATABASE_URL",
        scheme="file:",
    ),
    LocalStore(
        SQLITE,
        ".go",
        r'\b(?:(?:sqlx?|gorm)\.(?:Open|Connect)\("sqlite3?", *|sqlite\.Open\()',
        is_setting=True,
    ),
    LocalStore(
        SQLITE,
        "config.yml config.yaml config.toml",
        r"""^ *(?:connection|dsn|path|file|database|url) *[:=] *["']?"""
        r"""(?=[\w./-]+\.(?:db|sqlite3?)\b)""",
        is_setting=True,
    ),
    LocalStore("Bolt", ".go", r"\bb?bolt\.Open\("),
    LocalStore(SQLITE, ".rs", r"\bConnection::open\(", beside="rusqlite"),
    LocalStore(SQLITE, ".php", r"""new (?:\\?PDO\((?=["']sqlite:)|\\?SQLite3\()"""),
    LocalStore(SQLITE, ".properties .yml .yaml", r"(?=jdbc:sqlite:)", is_setting=True),
    LocalStore(
        "H2", ".properties .yml .yaml", r"jdbc:h2:(?:file:|\./|~/)", is_setting=True, path="?"
    ),
    LocalStore(
        SQLITE, "appsettings.json", r"Data ?Source=(?=[\w./-]+\.(?:db|sqlite))", is_setting=True
    ),
    LocalStore(
        SQLITE,
        "database.yml",
        r"^production:\n(?:[ \t].*\n){0,6}? +database: *(?=\S+\.(?:sqlite3?|db)\b)",
        beside=RAILS_SQLITE,
        variable="DATABASE_URL",
        scheme="sqlite3:",
        is_setting=True,
    ),
    LocalStore(
        SQLITE,
        "database.php",
        r"'DB_CONNECTION', *'sqlite'",
        path="database/database.sqlite",
        variable="DB_DATABASE",
        is_setting=True,
    ),
    LocalStore(
        SQLITE, ".exs", r'"DATABASE_PATH"', path="?", variable="DATABASE_PATH", is_setting=True
    ),
    LocalStore("Deno KV", JS, r"\bDeno\.openKv\(\s*"),
    LocalStore(UPLOADS, ".py", r"^MEDIA_ROOT *= *", anywhere=DJANGO_FILES),
    LocalStore(
        UPLOADS,
        ".py",
        r"""^[ \t]*(?:[\w.]+\[["'])?UPLOAD(?:S|ED_\w+)?_(?:FOLDER|DIR|DIRECTORY|PATH|DEST)"""
        r"""(?:["']\])?(?:: *\w+)? *= *""",
        anywhere=r"request\.files|UploadFile|FileField|UploadSet",
    ),
    LocalStore(
        UPLOADS, ".py", r"\.save\(\s*(?=os\.path\.join|f?[\"'][\w./]*/)", beside=r"request\.files"
    ),
    LocalStore(UPLOADS, JS, r"\bmulter\(\s*\{[^{}]{0,200}?\bdest: *"),
    LocalStore(UPLOADS, JS, r"\bdestination: *(?!\(|function|async)(?=\S)", beside="diskStorage"),
    LocalStore(
        UPLOADS,
        JS,
        r"(?s:\bdestination(?:: *(?:\(|function|async)|\()(?:(?!filename).){0,400}?\(null, *)",
        beside="diskStorage",
    ),
    LocalStore(UPLOADS, JS, r"\buploadDir *[:=] *", beside="formidable"),
    LocalStore(UPLOADS, JS, r"\.mv\(\s*", beside=r"\breq\.files"),
    LocalStore(UPLOADS, ".go", r"\.SaveUploadedFile\(\w+, *"),
    LocalStore(
        UPLOADS,
        "production.rb",
        r"active_storage\.service *= *:local\b",
        anywhere=r"has_(?:one|many)_attached|has_rich_text",
        path="storage",
    ),
    LocalStore(UPLOADS, "_uploader.rb", r"^ *storage :file", path="public/uploads"),
    LocalStore(
        UPLOADS,
        "filesystems.php",
        r"""'default' *=> *(?:env\('\w+', *)?'(?:local|public)'""",
        anywhere=r"->store(?:Publicly)?(?:As)?\(\s*['\"]|Storage::(?:disk\('(?:public|local)'\)->)?put",
        path="storage/app",
    ),
)
# With one of these, an upload only passes through the disk.
REMOTE_STORAGE = (
    *("node:cloudinary", "node:multer-s3", "node:@aws-sdk/client-s3", "node:@google-cloud/storage"),
    *("node:@azure/storage-blob", "node:minio", "node:imagekit", "python:cloudinary"),
)
REMOTE_IN_SETTINGS = r"""["'](?:storages\.backends|cloudinary_storage)\.|\.upload_fileobj\("""
# A package alone doesn't show that the app writes anything.
SQLITE_DRIVERS = (
    *("node:sqlite3", "node:better-sqlite3", "ruby:sqlite3", "go:github.com/mattn/go-sqlite3"),
    *("go:modernc.org/sqlite", "rust:rusqlite", "rust:sqlx[sqlite]", "elixir:ecto_sqlite3"),
)
