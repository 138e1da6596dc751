"""A stand-in for the registry of Windows."""

from contextlib import nullcontext


class Registry(dict):
    """As much of winreg as is used, with values by key and name."""

    HKEY_CURRENT_USER = "HKCU"
    REG_SZ = 1
    KEY_SET_VALUE = 2

    def OpenKey(self, _root, path, *_access):
        return nullcontext(path)

    CreateKey = OpenKey

    def SetValueEx(self, key, name, _reserved, _kind, value):
        self[key, name] = value

    def QueryValueEx(self, key, name):
        if (key, name) not in self:
            raise FileNotFoundError(name)
        return self[key, name], self.REG_SZ

    def DeleteValue(self, key, name):
        self.QueryValueEx(key, name)
        del self[key, name]
