// Groups ops into kernels, each op behind its producer where it can be.
//
// Kernels are kept in the order of their first ops, and each reads only from
// earlier ones. An op keeps that true by joining the latest kernel among its
// operands', so no search for cycles is needed.

#include "compiler/passes/Domains.h"
#include "compiler/passes/Passes.h"

#include <deque>
#include <list>

using namespace mlir;
using namespace llmc;

namespace {

using Ops = SmallVector<Operation *>;

struct Kernel {
  /// A segment that has been merged into another is left empty.
  std::list<Ops> segments;
  size_t size = 0;
  /// A send or a receive has a place among the kernels, which it shares with no
  /// other op.
  Operation *transfer = nullptr;

  /// More ops could have more operands than a GPU takes parameters.
  bool isFull() const { return transfer || size >= 48; }
};

class Grouping {
public:
  void add(Operation *op);

  std::deque<Kernel> kernels;

private:
  struct Place {
    size_t kernel;
    Ops *segment;
  };

  bool joinProducer(Operation *op);

  DenseMap<Operation *, Place> places;
  /// Products of one input and one expert share a kernel, which reads it once.
  DenseMap<std::pair<Value, Value>, size_t> kernelsByInput;
  /// So do norms of one span that follow one kernel, as those of Q and K do.
  DenseMap<std::pair<size_t, uint64_t>, size_t> kernelsBySpan;
  /// And so do the quantized keys and values of one attention.
  DenseMap<Operation *, size_t> kernelsByReader;
};

} // namespace

/// Whether each element needs only the same place in the op's operands, or, for
/// a norm or a rotation, its neighbours.
static bool followsItsOperands(Operation *op) {
  return isa<llm::AddOp, llm::MulOp, llm::ActivationOp, llm::NormOp,
             kernel::RotateOp, kernel::QuantizeOp, kernel::AppendOp>(op) &&
         !kernel::quantizesCache(*op);
}

static bool canShareSegment(ArrayRef<Operation *> ops) {
  size_t products = llvm::count_if(ops, llvm::IsaPred<kernel::ProductOp>);
  bool isTiled = products > 0 || isa<kernel::AttendOp>(ops.front());
  kernel::ChunkRange chunks;
  SmallVector<int64_t> spans;
  for (Operation *op : ops) {
    chunks.narrow(op);
    if (auto norm = dyn_cast<llm::NormOp>(op))
      spans.push_back(norm.getSpan());
  }
  // A single column that applies to all others must come from memory.
  auto getWidth = [](Operation *op) {
    return kernel::getColumns(op->getResult(0));
  };
  // A tile sees only part of a row, so it cannot normalize.
  return llvm::all_equal(llvm::map_range(ops, getWidth)) &&
         products <= kernel::SegmentOp::maxProducts && !chunks.isEmpty() &&
         (isTiled ? spans.empty() : llvm::all_equal(spans));
}

bool Grouping::joinProducer(Operation *op) {
  SmallVector<Place> producers;
  for (Value operand : op->getOperands())
    if (auto found = places.find(operand.getDefiningOp());
        found != places.end())
      producers.push_back(found->second);
  Place home = *llvm::max_element(
      producers, [](Place a, Place b) { return a.kernel < b.kernel; });

  // Operands from two segments, such as gate and up, make the two one.
  SetVector<Ops *> parts;
  for (Place place : producers)
    if (place.kernel == home.kernel)
      parts.insert(place.segment);
  Ops merged;
  for (Ops *part : parts)
    merged.append(*part);
  merged.push_back(op);
  if (kernels[home.kernel].isFull() || !canShareSegment(merged))
    return false;

  ++kernels[home.kernel].size;

  for (Ops *part : parts)
    part->clear();
  for (Operation *member : merged)
    places[member] = home;
  *home.segment = std::move(merged);
  return true;
}

void Grouping::add(Operation *op) {
  if (followsItsOperands(op) && joinProducer(op))
    return;
  size_t index = kernels.size();
  auto share = [&](auto &table, auto key) {
    auto [shared, isNew] = table.try_emplace(key, index);
    if (!isNew && kernels[shared->second].isFull())
      shared->second = index;
    index = shared->second;
  };
  if (auto product = dyn_cast<kernel::ProductOp>(op))
    share(kernelsByInput,
          std::pair<Value, Value>(product.getInput(), product.getRoutes()));
  if (auto norm = dyn_cast<llm::NormOp>(op);
      norm && norm.getSpan() % kernel::blockSize == 0)
    share(kernelsBySpan,
          std::pair(places.lookup(norm.getInput().getDefiningOp()).kernel,
                    norm.getSpan()));
  if (kernel::quantizesCache(*op) && op->hasOneUse())
    share(kernelsByReader, *op->user_begin());
  if (index == kernels.size())
    kernels.emplace_back();
  ++kernels[index].size;
  if (isa<kernel::SendOp, kernel::ReceiveOp>(op))
    kernels[index].transfer = op;
  places[op] = {index, &kernels[index].segments.emplace_back(Ops{op})};
}

/// Moves `ops` into the body of a new op of type `Wrapper`, which yields those
/// of their results that others use.
template <typename Wrapper, typename... Attributes>
static Wrapper wrap(OpBuilder &builder, ArrayRef<Operation *> ops,
                    Attributes... attributes) {
  auto body = std::make_unique<Block>();
  for (Operation *op : ops)
    op->moveBefore(body.get(), body->end());
  auto isOutside = [block = body.get()](OpOperand &use) {
    return use.getOwner()->getBlock() != block;
  };
  SmallVector<Value> yielded;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        yielded.push_back(result);

  Location location = ops.front()->getLoc();
  auto wrapper = Wrapper::create(builder, location,
                                 ValueRange(yielded).getTypes(), attributes...);
  for (auto [inner, outer] : llvm::zip(yielded, wrapper.getResults()))
    inner.replaceUsesWithIf(outer, isOutside);
  OpBuilder atEnd(builder.getContext());
  atEnd.setInsertionPointToEnd(body.get());
  kernel::YieldOp::create(atEnd, location, yielded);
  wrapper.getBody().push_back(body.release());
  return wrapper;
}

LogicalResult compiler::fuseEpilogues(ModuleOp module, const PassOptions &) {
  for (auto entry : module.getOps<kernel::EntryOp>()) {
    Block &body = entry.getBody().front();
    Domains domains(body);
    Grouping grouping;
    for (Operation &op : body.without_terminator())
      if (!isa<kernel::StepOp>(op))
        grouping.add(&op);

    OpBuilder builder(&body, body.without_terminator().end());
    for (const Kernel &group : grouping.kernels) {
      if (group.transfer) {
        group.transfer->moveBefore(&body, builder.getInsertionPoint());
        continue;
      }
      Ops segments;
      Operation *member = nullptr;
      for (const Ops &ops : group.segments) {
        if (ops.empty())
          continue;
        member = ops.front();
        segments.push_back(wrap<kernel::SegmentOp>(builder, ops));
      }
      wrap<kernel::FusedOp>(builder, segments, domains.get(member),
                            kernel::ScheduleAttr(), domains.getFanout(member));
    }
  }
  return success();
}
