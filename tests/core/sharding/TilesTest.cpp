#include "core/sharding/Tiles.h"

#include "core/sharding/Collective.h"
#include "tests/testing/Testing.h"

using namespace shardlens;

namespace {

GridPtr gridOf(std::initializer_list<int64_t> sizes, UnevenRule rule = UnevenRule::PadToCeiling) {
  return std::make_shared<Grid>(Grid::withDefaultNames(sizes), rule);
}

Shape tileSizes(UnevenRule rule, int64_t extent, int64_t devices) {
  const GridPtr grid = gridOf({devices}, rule);
  const Sharding sharding = Sharding::split(grid, {grid->allAxes()});
  Shape sizes;
  for (int64_t device = 0; device < devices; ++device) {
    sizes.push_back(volumeOf(tileOf(sharding, {extent}, device)));
  }
  return sizes;
}

} // namespace

class TilesTest : public QObject {
  Q_OBJECT

private slots:
  void eachFormatKeepsItsRuleForUnevenSplits() {
    QCOMPARE(toString(tileSizes(UnevenRule::PadToCeiling, 10, 4)), "3x3x3x1");
    QCOMPARE(toString(tileSizes(UnevenRule::RemainderLast, 11, 3)), "3x4x4");
  }

  void groupsFollowTheOrderOfTheirAxes() {
    const GridPtr grid = gridOf({2, 2, 2});
    QCOMPARE(grid->groups({grid->wholeAxis(1)}), (DeviceGroups{{0, 2}, {1, 3}, {4, 6}, {5, 7}}));
    QCOMPARE(grid->groups({grid->wholeAxis(2), grid->wholeAxis(0)}),
             (DeviceGroups{{0, 4, 1, 5}, {2, 6, 3, 7}}));
  }

  void aHaloStopsAtTheEdge() {
    const GridPtr grid = gridOf({2});
    Sharding sharding = Sharding::split(grid, {grid->allAxes()});
    sharding.dims[0].halo = {.before = 1, .after = 2};
    QCOMPARE(toString(tileWithHaloOf(sharding, {8}, 0)), "[0:6]");
    QCOMPARE(toString(tileWithHaloOf(sharding, {8}, 1)), "[3:8]");
    QCOMPARE(toString(bufferShape(sharding, {8})), "7");
  }

  void anAxisUsedTwiceIsNamed() {
    const GridPtr grid = gridOf({2});
    const Sharding twice = Sharding::split(grid, {grid->allAxes(), grid->allAxes()});
    VERIFY_CONTAINS(testing::inputErrorOf([&] { validate(twice, {4, 4}); }), "x is used twice");
  }
};

QTEST_GUILESS_MAIN(TilesTest)
#include "TilesTest.moc"
