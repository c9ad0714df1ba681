task: >
  Add slug(title) to text.py. It gives the title's words in lower case, joined by single hyphens. Anything but a-z and
  0-9 separates words. The tests run with python3 -m unittest.
commits:
  message: Add shout
  files:
    text.py: |
      def shout(text):
          return text.upper()
    test_text.py: |
      import unittest

      from text import shout


      class Shout(unittest.TestCase):
          def test_upper_case(self):
              self.assertEqual(shout("hi"), "HI")
answers:
  - {stage: plan, approve: true}
checks:
  - python3 -B -c 'from text import slug; assert [slug(" Hello,  World 2!"), slug("--")] == ["hello-world-2", ""]'
  - python3 -B -m unittest
  - grep -rq --include='test*.py' slug .
  - test -s "$RUN_DIR/PLAN.md" && test -s "$RUN_DIR/PULL_REQUEST.md"
