from importlib.util import find_spec

collect_ignore_glob = [] if all(map(find_spec, ("tantivy", "docx", "reportlab"))) else ["test_*.py"]
