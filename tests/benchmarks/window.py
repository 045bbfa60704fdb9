"""Opens a file in the real window, uses it, and prints what it measured as JSON."""

import json
import sys
import time
from pathlib import Path


def main(path, folder, brief):
    import numpy as np
    from PySide6.QtCore import QEventLoop, QPoint, QSettings, Qt, QTimer
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QFileDialog

    from viewer.ui.application import Application
    from viewer.view.trace_view import Spot

    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder))
    application = Application(["benchmark"])
    window = application.windows.open([])
    window.resize(1600, 900)
    session, space = window.session, window.workspace
    view = space.timeline.view
    application.processEvents()

    def settle(action):
        """Seconds until the work is done and shown, and the longest that the window stood still."""
        ticks, loop, timer = [time.perf_counter()], QEventLoop(), QTimer(interval=2)

        def tick():
            ticks.append(time.perf_counter())
            if not session.tasks.busy():
                loop.quit()

        timer.timeout.connect(tick)
        timer.start()
        action()
        loop.exec()
        application.processEvents()
        ticks.append(time.perf_counter())
        return ticks[-1] - ticks[0], max(np.diff(ticks))

    result = {}
    result["open"], stall = settle(lambda: window.open([path]))
    result["painted_at"], result["stalls"] = time.time(), {"loading": stall}
    if brief:
        window.close()
        return result

    sheet = session.current
    trace, causes = sheet.trace, sheet.scene.causes
    targets = trace.memory.devices[0].allocations if trace.memory else causes.target
    spots = [Spot(sheet, int(event)) for event in targets[len(targets) // 6 :: len(targets) // 5]]
    frames, clicks = [], []
    for spot in spots:
        start, end = sheet.span(spot.event)
        for span in np.geomspace(sheet.scene.end - sheet.scene.start, max(end - start, 1000), 80):
            view.time.show(start - int(span), end + int(span))
            began = time.perf_counter()
            view.viewport().repaint()
            frames.append(time.perf_counter() - began)
        for x in (400, 700, 1000):
            for y in range(40, view.height(), 60):
                point = QPoint(x, y)
                clicks.append(
                    settle(lambda p=point: QTest.mouseClick(view.viewport(), Qt.LeftButton, pos=p))[
                        1
                    ]
                )
        session.select(None)
    result |= {"frame": np.percentile(frames, 95), "click": max(clicks)}

    searches = []
    for query in ("gemm", "aten", "a.*e"):
        space.search.query.setText(query)
        searches.append(settle(space.search.search_now)[0])
    space.search.clear()
    result["search"] = max(searches)
    result["stalls"]["previewing"] = settle(lambda: space.show_repairs(True))[1]
    QFileDialog.getSaveFileName = lambda *_: (str(folder / "from-window"), "")
    result["stalls"]["saving"] = settle(space.saving.save)[1]
    (folder / "from-window").unlink()
    window.close()
    return result


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]), Path(sys.argv[2]), "--brief" in sys.argv)))
