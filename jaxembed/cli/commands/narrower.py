"""`jaxembed narrower`"""

import functools

from jaxembed.cli import relatives

define = relatives.define
run = functools.partial(relatives.run, upward=False)
