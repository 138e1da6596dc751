from tests.support.running_tray import bench

__all__ = ["bench"]
