task: page_count(11, 5) gives 2, so the last item is never shown. It should give 3.
commits:
  message: Add paging
  files:
    paging.py: |
      def page_count(items, per_page):
          return items // per_page
    test_paging.py: |
      import unittest

      from paging import page_count


      class Paging(unittest.TestCase):
          def test_full_pages(self):
              self.assertEqual(page_count(10, 5), 2)
checks:
  - python3 -B -c 'from paging import page_count as n; assert [n(11, 5), n(10, 5), n(0, 5), n(1, 9)] == [3, 2, 0, 1]'
  - python3 -B -m unittest
  # With the bug put back, a test must fail.
  - |
    cp -r . "$TMPDIR/old" && git show HEAD:paging.py > "$TMPDIR/old/paging.py" && cd "$TMPDIR/old" || exit 1
    rm -rf __pycache__ && ! python3 -B -m unittest
  - test -s "$RUN_DIR/FIX.md"
  - test "$(git rev-list --count HEAD)" = 1
