"""Small files in each Affymetrix format, written from the specifications."""

import struct
from io import BytesIO

import numpy as np

from genoscan.data.probes import ProbeTable
from genoscan.io.cel import write_cel


def text_cel(scan, ending="\r\n"):
    chip = scan.chip
    lines = ["[CEL]", "Version=3", "", "[HEADER]", f"Cols={chip.columns}", f"Rows={chip.rows}"]
    lines += [f"DatHeader=[0..1]  caf\xe9:CLS=1 \x14 {chip.name}.1sq \x14 6", "", "[INTENSITY]"]
    lines += [f"NumberCells={len(scan.means)}", "CellHeader=X\tY\tMEAN\tSTDV\tNPIXELS"]
    lines += [f"{n % chip.columns:3}\t{n // chip.columns:3}\t{mean:.2f}\t1.5\t 25" for n, mean in enumerate(scan.means)]
    return ending.join([*lines, "", "[MASKS]", "NumberCells=0", "CellHeader=X\tY", ""]).encode("latin-1")


def binary_cel(scan):
    write_cel(file := BytesIO(), scan)
    return file.getvalue()


def console_cel(scan):
    def string(data):
        return struct.pack(">i", len(data)) + data

    def wide(text):
        return struct.pack(">i", len(text)) + text.encode("utf-16-be")

    chip = scan.chip
    values = {"array-type": chip.name.encode("utf-16-be") + bytes(8)}
    values |= {"cel-cols": struct.pack(">i12x", chip.columns), "cel-rows": struct.pack(">i12x", chip.rows)}
    header = string(b"affymetrix-calvin-intensity") + string(b"1") + wide("") + wide("en-US") + struct.pack(">i", 3)
    header += b"".join(wide(f"affymetrix-{key}") + string(value) + wide("text/plain") for key, value in values.items())
    group = 10 + len(header) + 4
    table = group + 12 + len(wide("Default Group"))
    description = wide("Intensity") + struct.pack(">ii", 0, 1) + wide("Intensity")
    description += struct.pack(">BiI", 6, 4, len(scan.means))
    start = table + 8 + len(description)
    parts = [struct.pack(">BBiI", 59, 1, 1, group), header, bytes(4), struct.pack(">IIi", 0, table, 1)]
    parts += [wide("Default Group"), struct.pack(">II", start, start + 4 * len(scan.means)), description]
    return b"".join(parts) + scan.means.astype(">f4").tobytes()


# A unit is (name, is a SNP, blocks), a block (name, direction, cells), and a cell (x, y, atom, probe and target base).
def text_cdf(chip, units):
    lines = ["[CDF]", "Version=GC3.0", "", "[Chip]", f"Name={chip.name}", f"Rows={chip.rows}", f"Cols={chip.columns}"]
    lines += [f"NumberOfUnits={len(units)}", "", "[QC1]", "NumberCells=1", "CellHeader=X\tY", "Cell1=0\t0"]
    for number, (name, is_snp, blocks) in enumerate(units, 1):
        lines += ["", f"[Unit{number}]", f"Name={name if is_snp else 'NONE'}", f"Direction={blocks[0][1]}"]
        lines += [f"NumCells={sum(len(block[2]) for block in blocks)}", f"UnitType={2 if is_snp else 3}"]
        for place, (block, direction, cells) in enumerate(blocks, 1):
            lines += ["", f"[Unit{number}_Block{place}]", f"Name={block}", f"BlockNumber={place}"]
            lines += [f"NumCells={len(cells)}", *([f"Direction={direction}"] if is_snp else [])]
            lines += ["CellHeader=X\tY\tPROBE\tEXPOS\tPBASE\tTBASE\tATOM"]
            lines += [f"Cell{n}={x}\t{y}\tN\t7\t{p}\t{t}\t{atom}" for n, (x, y, atom, p, t) in enumerate(cells, 1)]
    return "\r\n".join([*lines, ""]).encode()


def binary_cdf(chip, units, version=1):
    block_padding, cell_padding = {1: (0, 0), 2: (4, 4), 3: (6, 4), 4: (6, 4)}[version]
    head = struct.pack("<ii", 67, version)
    if version == 4:
        head += struct.pack("<i2s32xBi", 2, b"id", 1, len(chip.name)) + chip.name.encode()
    head += struct.pack("<HHiii", chip.columns, chip.rows, len(units), 0, 0)
    head += b"".join(struct.pack("64s", unit[0].encode()) for unit in units)
    body, starts = b"", []
    for _, is_snp, blocks in units:
        starts.append(len(head) + 4 * len(units) + len(body))
        body += struct.pack("<HBiiiiB", 2 if is_snp else 1, 1, 0, len(blocks), 0, 0, 2)
        for name, direction, cells in blocks:
            body += struct.pack("<iiBBii64s", 0, len(cells), 2, direction, 0, 0, name.encode()) + bytes(block_padding)
            for x, y, atom, probe, target in cells:
                body += struct.pack("<iHHi2s", atom, x, y, 7, (probe + target).lower().encode()) + bytes(cell_padding)
    return head + struct.pack(f"<{len(units)}I", *starts) + body


def probe_table_of(study):
    """A simulated expression study's arrays, without files."""
    probes = study.probes.select(SET="Probe Set Name", X="Probe X", Y="Probe Y", SEQUENCE="Probe Sequence", IS_PM=True)
    scans = [study.scan(number) for number in range(len(study.samples))]
    values = np.array([scan.means[scan.chip.cells(probes, "")] for scan in scans])
    return ProbeTable(probes, study.samples["sample"].to_list(), values)
