from .formats import is_frame as is_frame
from .reading import Table as Table
from .reading import read_table as read_table
from .roles import Role as Role
from .writing import label_text as label_text
from .writing import safe_cell as safe_cell
from .writing import write_csv as write_csv
