"""Helpers for the tests that drive the review page in a browser."""

from playwright.sync_api import expect

CORRECTED = "探査機が2時間で300 km飛びます。速さはどれくらいですか。"


def box(page, name):
    return page.locator(f"textarea[name={name}]")


def press_until(page, keys, status):
    page.keyboard.press(keys)
    expect(page.locator("#status")).to_contain_text(status)
