//! A layered layout, top to bottom: rows by longest path, each row ordered and then spaced by its neighbours.
//!
//! Boxes take the even rows. A line gets a slot in every row that it crosses, so it passes through no box, and its label
//! takes its first slot.

const ROW_GAP: f64 = 16.0;
const BOX_GAP: f64 = 28.0;
const LINE_GAP: f64 = 18.0;
const SWEEPS: usize = 12;
/// Past this many slots, in a graph that nobody could read, a line goes straight to its target.
const MAX_SLOTS: usize = 100_000;

/// The room that something takes around the vertical axis that lines aim at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub left: f64,
    pub right: f64,
    pub height: f64,
}

pub(crate) struct Line {
    pub from: usize,
    pub to: usize,
    pub label: Extent,
}

/// An axis, and the top and bottom of its row.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub x: f64,
    pub top: f64,
    pub bottom: f64,
}

pub(crate) struct Layout {
    pub boxes: Vec<Position>,
    /// For each line, the places between its ends.
    pub lines: Vec<Vec<Position>>,
    pub width: f64,
    pub height: f64,
}

#[derive(Default)]
struct Slot {
    extent: Extent,
    is_box: bool,
    row: usize,
    x: f64,
    above: Vec<usize>,
    below: Vec<usize>,
}

/// The last box goes below all others.
pub(crate) fn layout(boxes: &[Extent], lines: &[Line]) -> Layout {
    let slot = |(&extent, rank): (&Extent, usize)| Slot { extent, is_box: true, row: 2 * rank, ..Slot::default() };
    let mut slots: Vec<Slot> = boxes.iter().zip(ranks(boxes.len(), lines)).map(slot).collect();
    let routes: Vec<Vec<usize>> = lines.iter().map(|line| route(&mut slots, line)).collect();
    let mut rows = vec![Vec::new(); slots.iter().map(|slot| slot.row + 1).max().unwrap_or(0)];
    slots.iter().enumerate().for_each(|(index, slot)| rows[slot.row].push(index));
    order(&mut slots, &mut rows);
    space(&mut slots, &rows);
    straighten(&mut slots, &rows, &routes);

    let mut bands = Vec::new();
    let mut bottom = -ROW_GAP;
    for row in &rows {
        let top = bottom + ROW_GAP;
        bottom = top + row.iter().map(|&slot| slots[slot].extent.height).fold(0.0, f64::max);
        bands.push((top, bottom));
        // A line that goes far sideways needs room to turn.
        let reach = |&slot: &usize| {
            slots[slot].below.iter().map(|&next| (slots[next].x - slots[slot].x).abs()).fold(0.0, f64::max)
        };
        bottom += (row.iter().map(reach).fold(0.0, f64::max) / 6.0).min(3.0 * ROW_GAP).round();
    }
    let left = slots.iter().map(|slot| slot.x - slot.extent.left).fold(f64::INFINITY, f64::min);
    let position =
        |slot: &Slot| Position { x: (slot.x - left).round(), top: bands[slot.row].0, bottom: bands[slot.row].1 };
    Layout {
        boxes: slots[..boxes.len()].iter().map(position).collect(),
        lines: routes.iter().map(|route| route.iter().map(|&slot| position(&slots[slot])).collect()).collect(),
        width: slots.iter().map(|slot| slot.x + slot.extent.right - left).fold(0.0, f64::max).ceil(),
        height: bottom,
    }
}

/// Each box's layer. A cycle, which only a file with errors has, is entered at its first box.
fn ranks(count: usize, lines: &[Line]) -> Vec<usize> {
    let (mut after, mut waiting) = (vec![Vec::new(); count], vec![0; count]);
    for line in lines {
        after[line.from].push(line.to);
        waiting[line.to] += 1;
    }
    let sources: Vec<usize> = (0..count).filter(|&index| waiting[index] == 0).collect();
    let (mut ranks, mut done, mut ready, mut unvisited) =
        (vec![0; count], vec![false; count], sources.clone(), 0..count);
    while let Some(next) = ready.pop().or_else(|| unvisited.find(|&index| !done[index])) {
        done[next] = true;
        for &target in after[next].iter().filter(|&&target| !done[target]) {
            ranks[target] = ranks[target].max(ranks[next] + 1);
            waiting[target] -= 1;
            ready.extend((waiting[target] == 0).then_some(target));
        }
    }
    if let Some((last, others)) = ranks.split_last_mut() {
        *last = others.iter().map(|rank| rank + 1).max().unwrap_or(0);
    }
    // A box that waits for nothing sits just above the first that needs it.
    for source in sources {
        if let Some(nearest) = after[source].iter().map(|&target| ranks[target]).min() {
            ranks[source] = nearest - 1;
        }
    }
    ranks
}

fn route(slots: &mut Vec<Slot>, line: &Line) -> Vec<usize> {
    let rows = slots[line.from].row + 1..slots[line.to].row;
    if rows.is_empty() || slots.len() + rows.len() > MAX_SLOTS {
        return Vec::new();
    }
    let first = slots.len();
    slots.extend(rows.map(|row| Slot { row, ..Slot::default() }));
    slots[first].extent = line.label;
    let route: Vec<usize> = (first..slots.len()).collect();
    for pair in [&[line.from], &route[..], &[line.to]].concat().windows(2) {
        slots[pair[0]].below.push(pair[1]);
        slots[pair[1]].above.push(pair[0]);
    }
    route
}

/// The rows from the top or from the bottom, in turn.
fn sweep(number: usize, rows: usize) -> impl Iterator<Item = (usize, bool)> {
    let down = number.is_multiple_of(2);
    (0..rows).map(move |step| (if down { step } else { rows - 1 - step }, down))
}

fn mean(slots: &[Slot], among: &[usize]) -> Option<f64> {
    (!among.is_empty()).then(|| among.iter().map(|&slot| slots[slot].x).sum::<f64>() / among.len() as f64)
}

/// Sorts each row by where its neighbours are, and keeps the order that had the fewest crossings.
fn order(slots: &mut [Slot], rows: &mut Vec<Vec<usize>>) {
    let number = |slots: &mut [Slot], row: &[usize]| {
        row.iter().enumerate().for_each(|(index, &slot)| slots[slot].x = index as f64 - row.len() as f64 / 2.0);
    };
    rows.iter().for_each(|row| number(slots, row));
    let mut best = (usize::MAX, Vec::new());
    for pass in 0..SWEEPS {
        for (row, down) in sweep(pass, rows.len()) {
            let key = |slot: &Slot| mean(slots, if down { &slot.above } else { &slot.below }).unwrap_or(slot.x);
            let mut keyed: Vec<(f64, usize)> = rows[row].iter().map(|&slot| (key(&slots[slot]), slot)).collect();
            keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
            rows[row] = keyed.into_iter().map(|(_, slot)| slot).collect();
            number(slots, &rows[row]);
        }
        let count = rows.iter().map(|row| crossings(slots, row)).sum();
        if count < best.0 {
            best = (count, rows.clone());
        }
    }
    *rows = best.1;
}

/// Among the lines that leave a row.
fn crossings(slots: &[Slot], row: &[usize]) -> usize {
    let (mut count, mut ends) = (0, Vec::new());
    for &slot in row {
        let own = slots[slot].below.iter().map(|&next| slots[next].x);
        count += own.clone().map(|x| ends.len() - ends.partition_point(|&end| end <= x)).sum::<usize>();
        own.for_each(|x| ends.insert(ends.partition_point(|&end| end <= x), x));
    }
    count
}

fn space(slots: &mut [Slot], rows: &[Vec<usize>]) {
    slots.iter_mut().for_each(|slot| slot.x = 0.0);
    for pass in 0..=SWEEPS {
        for (row, down) in sweep(pass, rows.len()) {
            let wanted = rows[row].iter().map(|&slot| beside_neighbours(slots, &slots[slot], down)).collect();
            settle(slots, &rows[row], wanted);
        }
    }
    // Between two rows of boxes, a line turns at the end where it parts from others or joins them.
    rows.iter().skip(1).step_by(2).for_each(|row| {
        let turn = |slot: &Slot| {
            let (from, to) = (&slots[slot.above[0]], &slots[slot.below[0]]);
            match (from.below.len() > 1, to.above.len() > 1) {
                (true, false) => to.x,
                (false, true) => from.x,
                _ => (from.x + to.x) / 2.0,
            }
        };
        let wanted = row.iter().map(|&slot| turn(&slots[slot])).collect();
        settle(slots, row, wanted);
    });
}

/// Puts each slot of a row as near where it is wanted as the others let it: those that would overlap move as one block.
fn settle(slots: &mut [Slot], row: &[usize], wanted: Vec<f64>) {
    let mut offsets = vec![0.0];
    for pair in row.windows(2) {
        offsets.push(offsets[offsets.len() - 1] + distance(&slots[pair[0]], &slots[pair[1]]));
    }
    // Of each block: its slots, and the sum of where they want the row to start.
    let mut blocks: Vec<(usize, f64)> = Vec::new();
    for (x, offset) in wanted.into_iter().zip(&offsets) {
        let mut block = (1, x - offset);
        while let Some(last) = blocks.pop_if(|last| last.1 / last.0 as f64 > block.1 / block.0 as f64) {
            block = (last.0 + block.0, last.1 + block.1);
        }
        blocks.push(block);
    }
    let starts = blocks.into_iter().flat_map(|(count, sum)| std::iter::repeat_n(sum / count as f64, count));
    row.iter().zip(offsets).zip(starts).for_each(|((&slot, offset), start)| slots[slot].x = start + offset);
}

fn beside_neighbours(slots: &[Slot], slot: &Slot, down: bool) -> f64 {
    let (ahead, behind) = if down { (&slot.above, &slot.below) } else { (&slot.below, &slot.above) };
    mean(slots, ahead).or_else(|| mean(slots, behind)).unwrap_or(slot.x)
}

/// The least there may be between the axes of two neighbours in a row.
fn distance(left: &Slot, right: &Slot) -> f64 {
    left.extent.right + if left.is_box || right.is_box { BOX_GAP } else { LINE_GAP } + right.extent.left
}

/// Makes a long line one straight run, where every row that it crosses has room for that.
fn straighten(slots: &mut [Slot], rows: &[Vec<usize>], routes: &[Vec<usize>]) {
    let mut sides = vec![(None, None); slots.len()];
    for pair in rows.iter().flat_map(|row| row.windows(2)) {
        (sides[pair[0]].1, sides[pair[1]].0) = (Some(pair[1]), Some(pair[0]));
    }
    for route in routes.iter().filter(|route| route.len() > 1) {
        let (mut least, mut most) = (f64::NEG_INFINITY, f64::INFINITY);
        for &slot in route {
            let (left, right) = sides[slot];
            least = left.map_or(least, |left| least.max(slots[left].x + distance(&slots[left], &slots[slot])));
            most = right.map_or(most, |right| most.min(slots[right].x - distance(&slots[slot], &slots[right])));
        }
        if least <= most {
            let x = slots[route[route.len() / 2]].x.clamp(least, most);
            route.iter().for_each(|&slot| slots[slot].x = x);
        }
    }
}
