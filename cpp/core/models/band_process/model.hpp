// Band processes: the evidence weighs a spectrum's bands, their widths and its pretreatments.
#pragma once

#include "core/models/kinds.hpp"

namespace mlpselect::band_process {

// The settings are the `views` to average over, the `widths` to try (a row for each, with every
// column's band), the table's `scans` (equal for rows that count as one), and the `most_rows` to
// hold.
Fit fit(const Request& request);
MemberReader read;

}  // namespace mlpselect::band_process
