"""Fills in a workbook, and has LibreOffice recalculate it."""

import shutil
import subprocess

import openpyxl

OFFICE = shutil.which("soffice")


def fill_in(path, rows):
    """From the third row on, so that the second keeps the workbook's own example."""
    book = openpyxl.load_workbook(path)
    for number, values in enumerate(rows, 3):
        for column, value in enumerate(values, 1):
            cell = book["Predict"].cell(number, column, value)
            cell.data_type = "s" if isinstance(value, str) else "n"
    book.save(path)


def recalculate(folder, names):
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [OFFICE, profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*command, *names], cwd=folder, check=True, capture_output=True, timeout=600)


def values_in(path, columns):
    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    rows = list(book["Predict"].iter_rows(max_col=columns, values_only=True))
    book.close()
    return rows
