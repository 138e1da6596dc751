"""A task of many tool steps. Each output is English, code or Chinese, with a planted word."""

import random
import sysconfig
from pathlib import Path

TASK = "Audit every ledger file and report the invoice whose total is off by one cent."

_ENGLISH = (
    "the importer reads each batch of invoices and checks that every total matches its lines "
    "before a cursor moves on so that a retry never counts an order twice although currency "
    "rounding sometimes hides small differences"
)
_CHINESE = (
    "导入程序 逐批 读取 发票 并 核对 每一笔 总额 是否 与 明细 一致 然后 游标 才会 前进 "
    "因此 重试 不会 重复 计算 订单 但是 货币 舍入 有时 掩盖 细小 的 差异 ， 。"
)


def planted(step):
    return f"WORD-{step:04}-植入"


def english(dice, size):
    return "\n".join(
        " ".join(dice.choices(_ENGLISH.split(), k=16)) + "." for _ in range(size // 100 + 1)
    )


def chinese(dice, size):
    """Return about `size` bytes of Chinese."""
    return "\n".join("".join(dice.choices(_CHINESE.split(), k=18)) for _ in range(size // 100 + 1))


def code(dice, size):
    source = Path(
        sysconfig.get_path("stdlib"), dice.choice(["argparse.py", "tarfile.py", "typing.py"])
    ).read_text("utf-8")
    start = dice.randrange(len(source) - size)
    return source[start : start + size]


def outputs(steps, seed=1):
    dice = random.Random(seed)
    for step in range(steps):
        write = (english, code, chinese)[step % 3]
        yield f"{planted(step)}\n{write(dice, dice.randint(1500, 8000))}\n"
