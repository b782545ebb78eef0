"""Turns a VCF's sample columns into packed calls and dosages.

A record's genotypes pass through `alleles`, a (2, samples) array of allele numbers and the marks below.
"""

import numpy as np

from genoscan.kernels.jit import helper, inline, kernel
from genoscan.runtime.arrays import Array, Integers

# A dot; no allele at all in this place; and, in the second place, more alleles than two.
DOT, ABSENT, POLYPLOID = -1, -2, -3
# Places in a tally.
HALF_AS_HAPLOID, HALF_AS_MISSING, DS_AS_HAPLOID, POLYPLOID_CALLS, WITHOUT_ALT, PARTIAL_DS = range(6)
WITH_GT, WITH_DS, TALLIES = range(6, 9)
# What can be wrong with a record.
FINE, BAD_WIDTH, BAD_GT, BAD_ALLELE, BAD_DS, DS_RANGE, DS_SCALE = range(7)

_TAB, _COLON, _COMMA, _PERIOD, _SLASH, _BAR, _ZERO, _PLUS, _MINUS, _LOWER_E = b"\t:,./|0+-e"
_NEWLINE = 10
_GT, _DS = int.from_bytes(b"GT"), int.from_bytes(b"DS")
_LARGEST = 32_767
_ROUNDING = 0.002


@kernel
def copy_sites(text: Array, starts: Integers, ends: Integers, sites: Array, formats: Integers) -> tuple[int, int]:
    """Copy each line's first seven fields, and find its ninth. Returns the lines and the bytes that were done."""
    size = 0
    for line in range(len(starts)):
        at, tabs = starts[line], 0
        while at < ends[line] and tabs < 8:
            if tabs < 7:
                sites[size] = text[at]
                size += 1
            tabs += text[at] == _TAB
            at += 1
        if tabs < 8:
            return line, size
        sites[size - 1] = _NEWLINE
        formats[line] = at
    return len(starts), size


@inline
def _byte(text: Array, at: int) -> int:
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


@inline
def _ends_field(byte: int) -> bool:
    """Every line is followed by a control character, so no scan needs to watch for the end as well."""
    return byte == _COLON or byte < 14


@inline
def _read_digits(text: Array, at: int, value: float) -> tuple[int, float]:
    while 0 <= _byte(text, at) - _ZERO <= 9:
        value = 10 * value + (_byte(text, at) - _ZERO)
        at += 1
    return at, value


@helper
def _read_uniform(calls: Array, first: Array, second: Array) -> bool:
    """The usual record, in which each call is four bytes such as "0/1" and a tab. This loop is vectorised."""
    fine, tabs = True, np.int32(0)
    for sample in range(len(calls)):
        call = calls[sample]
        one, other = np.int16((call & 255) - _ZERO), np.int16((call >> 16 & 255) - _ZERO)
        between = np.uint8(call >> 8)
        fine &= ((between == _SLASH) | (between == _BAR)) & (
            ((np.uint16(one) <= 9) | (one == _PERIOD - _ZERO)) & ((np.uint16(other) <= 9) | (other == _PERIOD - _ZERO))
        )
        tabs = np.int32(tabs + (call >> 24 == _TAB))
        first[sample], second[sample] = max(one, np.int16(DOT)), max(other, np.int16(DOT))
    return bool(fine and tabs == len(calls) - 1)


@inline
def _read_genotype(text: Array, at: int, alleles: Array, sample: int) -> int:
    """Returns where it ends, or -1."""
    # From VCF 4.4 the first allele may have a phase mark too.
    at += _byte(text, at) == _SLASH or _byte(text, at) == _BAR
    ploidy = 0
    while True:
        allele = DOT
        if _byte(text, at) == _PERIOD:
            at += 1
        else:
            start, allele = at, 0
            while 0 <= _byte(text, at) - _ZERO <= 9:
                allele = min(10 * allele + _byte(text, at) - _ZERO, _LARGEST)
                at += 1
            if at == start:
                return -1
        alleles[min(ploidy, 1), sample] = allele if ploidy < 2 else POLYPLOID
        ploidy += 1
        if _byte(text, at) != _SLASH and _byte(text, at) != _BAR:
            return at if _ends_field(_byte(text, at)) else -1
        at += 1


@inline
def _read_dosages(text: Array, at: int, dosages: Array, sample: int) -> int:
    """At most one number or dot for each ALT. Returns where they end, or -1."""
    count = 0
    while True:
        start, negative = at, _byte(text, at) == _MINUS
        point, value = _read_digits(text, at + negative, 0.0)
        at, power = point, 0
        if _byte(text, at) == _PERIOD:
            at, value = _read_digits(text, at + 1, value)
            power = point + 1 - at
        if point > start + negative or power:
            if _byte(text, at) | 32 == _LOWER_E:
                sign = _byte(text, at + 1)
                digits = at + 1 + (sign in (_MINUS, _PLUS))
                at, exponent = _read_digits(text, digits, 0.0)
                if at == digits:
                    return -1
                power += int(min(exponent, 99.0)) * (-1 if sign == _MINUS else 1)
            if count >= len(dosages):
                return -1
            dosages[count, sample] = (-value if negative else value) / 10.0**-power
        elif negative:
            return -1
        count += 1
        if _byte(text, at) != _COMMA:
            return at if _ends_field(_byte(text, at)) else -1
        at += 1


@helper
def _read_columns(text: Array, at: int, end: int, gt: int, ds: int, alleles: Array, dosages: Array) -> int:
    """Any record. `gt` and `ds` are the places of those fields in a column, or -1."""
    for sample in range(alleles.shape[1]):
        if at >= end:
            return BAD_WIDTH
        alleles[0, sample], alleles[1, sample] = DOT, ABSENT
        for field in range(max(gt, ds) + 1):
            if field == gt:
                at = _read_genotype(text, at, alleles, sample)
            elif field == ds:
                at = _read_dosages(text, at, dosages, sample)
            if at < 0:
                return BAD_GT if field == gt else BAD_DS
            while not _ends_field(_byte(text, at)):
                at += 1
            if _byte(text, at) != _COLON:
                break
            at += 1
        while at < end and _byte(text, at) != _TAB:
            at += 1
        at += 1
    return FINE if at == end + 1 else BAD_WIDTH


@inline
def _bcf_allele(value: int, end: int) -> int:
    return ABSENT if value == end else max(min((value >> 1) - 1, _LARGEST), DOT)


@kernel
def read_bcf_genotypes(values: Array, end: int, alleles: Array) -> None:
    """`values` has the same number for each sample, and `end` pads the shorter genotypes."""
    first, second = alleles[0], alleles[1]
    ploidy = len(values) // len(first)
    if ploidy == 2:
        # A constant stride lets this be vectorised.
        for sample in range(len(first)):
            first[sample] = _bcf_allele(values[np.uint64(2 * sample)], end)
            second[sample] = _bcf_allele(values[np.uint64(2 * sample + 1)], end)
        return
    for sample in range(len(first)):
        at = ploidy * sample
        first[sample] = _bcf_allele(values[at], end)
        second[sample] = (
            ABSENT if ploidy == 1 else _bcf_allele(values[at + 1], end) if values[at + 2] == end else POLYPLOID
        )


@helper
def _settle_ploidy(first: Array, second: Array, haploid: Array, dosages: Array, tally: Integers) -> None:
    """Make each call diploid or missing. `haploid` flags those for whom a half-call is a whole one."""
    for sample in range(len(first)):
        one, other = first[sample], second[sample]
        if other == POLYPLOID:
            tally[POLYPLOID_CALLS] += 1
            one = other = DOT
            dosages[:, sample] = np.nan
        elif (one < 0) != (other < 0) or other == ABSENT:
            if other != ABSENT:
                tally[HALF_AS_HAPLOID if haploid[sample] else HALF_AS_MISSING] += 1
            if haploid[sample] or (other == ABSENT and one >= 0):
                one = other = max(one, other)
                for alt in range(len(dosages)):
                    dosages[alt, sample] *= 2
                    tally[DS_AS_HAPLOID] += one < 0 and dosages[alt, sample] > 0
            else:
                one = other = DOT
        first[sample], second[sample] = one, other


@helper
def _drop_partial_dosages(dosages: Array, tally: Integers) -> None:
    """Some files have one DS for all the ALTs together, which cannot be shared among them."""
    for sample in range(dosages.shape[1]):
        given = 0
        for alt in range(len(dosages)):
            given += not np.isnan(dosages[alt, sample])
        if 0 < given < len(dosages):
            dosages[:, sample] = np.nan
            tally[PARTIAL_DS] += 1


@helper
def _settle_dosages(dosages: Array, codes: Array, near: float) -> bool:
    """Let a call and its dosage stand in for one another. Returns whether all are in range."""
    fine = True
    for sample in range(len(dosages)):
        value, code = dosages[sample], codes[sample]
        if np.isnan(value):
            if code != 1:
                dosages[sample] = 2 - code + (code >> 1)
        else:
            fine &= -_ROUNDING <= value <= 2 + _ROUNDING
            dosages[sample] = min(max(value, 0), 2)
            if code == 1 and abs(value - np.rint(value)) <= near + 1e-6:
                codes[sample] = 3 if value < 0.5 else 2 if value < 1.5 else 0
    return fine


@kernel
def pack_record(
    alleles: Array, alts: int, haploid: Array, codes: Array, rows: Array, dosages: Array, near: float, tally: Integers
) -> int:
    """Fill a row of bytes for each ALT, in which the other ALTs count as REF. `dosages` may have no rows."""
    first, second = alleles[0], alleles[1]
    highest, unusual = np.int16(0), False
    for sample in range(len(first)):
        one, other = first[sample], second[sample]
        highest = max(highest, one, other)
        unusual |= ((one < 0) != (other < 0)) | (other < DOT)
    if highest > max(alts, 1):
        return BAD_ALLELE
    if len(dosages) > 1:
        _drop_partial_dosages(dosages, tally)
    if unusual:
        _settle_ploidy(first, second, haploid, dosages, tally)
    if highest > alts:
        # The specification's own examples have such calls where ALT is a dot.
        for sample in range(len(first)):
            if max(first[sample], second[sample]) > 0:
                first[sample] = DOT
                tally[WITHOUT_ALT] += 1
    quads = codes.view(np.uint32)
    for row in range(len(rows)):
        alt, packed = np.int16(row + 1), rows[row]
        for sample in range(len(first)):
            one, other = first[sample] == alt, second[sample] == alt
            codes[sample] = 1 if first[sample] < 0 else 3 - one - other - (one & other)
        if len(dosages) and not _settle_dosages(dosages[row], codes, near):
            return DS_RANGE
        for index in range(len(packed)):
            quad = quads[index] | quads[index] >> 6
            packed[index] = quad | quad >> 12
    return FINE


@helper
def _find_fields(text: Array, at: int) -> tuple[int, int, int]:
    """The places of GT and DS in FORMAT, or -1, and where the samples start."""
    gt, ds, field = -1, -1, 0
    while True:
        start = at
        while not _ends_field(_byte(text, at)):
            at += 1
        if at == start + 2:
            name = _byte(text, start) << 8 | _byte(text, start + 1)
            gt, ds = field if name == _GT else gt, field if name == _DS else ds
        at, field = at + 1, field + 1
        if _byte(text, at - 1) != _COLON:
            return gt, ds, at


@kernel
def pack_lines(
    text: Array,
    formats: Integers,
    ends: Integers,
    alts: Integers,
    kinds: Array,
    haploids: Array,
    alleles: Array,
    codes: Array,
    rows: Array,
    dosages: Array,
    near: float,
    tally: Integers,
) -> tuple[int, int]:
    """`haploids[kinds[line]]` flags a line's haploid samples. Returns the first bad line, and what is wrong."""
    row = 0
    for line in range(len(formats)):
        gt, ds, at = _find_fields(text, formats[line])
        end, after, haploid = ends[line], row + max(alts[line], 1), haploids[kinds[line]]
        own = dosages[row:after]
        ds = ds if len(own) else -1
        tally[WITH_GT] += gt >= 0
        tally[WITH_DS] += ds >= 0
        if gt < 0 <= ds and haploid.any():
            return line, DS_SCALE
        problem = FINE
        uniform = gt == 0 and end + 1 - at == 4 * alleles.shape[1]
        if not (uniform and _read_uniform(text[at : end + 1].view(np.uint32), alleles[0], alleles[1])):
            problem = _read_columns(text, at, end, gt, ds, alleles, own)
        if problem == FINE:
            problem = pack_record(alleles, alts[line], haploid, codes, rows[row:after], own, near, tally)
        if problem != FINE:
            return line, problem
        row = after
    return 0, FINE
