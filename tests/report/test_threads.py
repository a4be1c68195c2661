import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib

from mlpselect._report.drawing import picture


def test_threads_draw_the_same_picture_and_leave_the_settings_as_they_were():
    def draw(_):
        return picture(1.5, [lambda ax: ax.plot([0, 1], [2, 3])])

    interval = sys.getswitchinterval()
    with matplotlib.rc_context({"font.size": 17}):
        settings, alone = dict(dict.items(matplotlib.rcParams)), draw(0)
        sys.setswitchinterval(1e-4)
        try:
            with ThreadPoolExecutor(4) as pool:
                assert set(pool.map(draw, range(6))) == {alone}
        finally:
            sys.setswitchinterval(interval)
        assert dict(dict.items(matplotlib.rcParams)) == settings
